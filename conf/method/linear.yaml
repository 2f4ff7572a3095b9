name: linear
_target_: longdoc.methods.linear.Linear
ngrams: 1 # 2 adds pairs of words.
c_grid: [0.1, 0.3, 1.0, 3.0, 10.0] # The support-vector classifier's C is chosen from these on validation.
opening_words: null # Add extra features for the words and pairs among this many first words.
