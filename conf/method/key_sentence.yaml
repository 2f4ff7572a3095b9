name: key_sentence
_target_: longdoc.methods.key_sentence.KeySentence
max_tokens: null # Sentences are chosen until an input of this size is full. null means all that the encoder takes.
opening: 0.25 # This share of the input goes to the document's first sentences. The paper has 0.
selection: mmr # How the other sentences are chosen: mmr (maximal marginal relevance), textrank or random.
similarity: cosine # The measure that mmr uses: cosine or angular.
mmr_lambda: 0.5 # 1 seeks only relevance, and 0 only variety.
min_sentence_tokens: 30 # A shorter sentence is joined to its neighbour.
max_sentence_tokens: 150 # A longer sentence is cut into several.
