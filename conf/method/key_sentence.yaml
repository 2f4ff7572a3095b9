name: key_sentence
_target_: longdoc.methods.key_sentence.KeySentence
max_tokens: null # sentences are chosen until this input is full; null is all that the encoder takes
selection: mmr # or textrank, random
similarity: cosine # for mmr; or angular
mmr_lambda: 0.5 # 1 seeks only relevance, 0 only variety
min_sentence_tokens: 30
max_sentence_tokens: 150
