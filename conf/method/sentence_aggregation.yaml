name: sentence_aggregation
_target_: longdoc.methods.sentence_aggregation.SentenceAggregation
max_tokens: 128 # a longer sentence is cut into several
min_tokens: 8 # a shorter sentence is joined to its neighbour
pooling: mean # or max, vote
