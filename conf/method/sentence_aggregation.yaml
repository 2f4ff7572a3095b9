name: sentence_aggregation
_target_: longdoc.methods.sentence_aggregation.SentenceAggregation
max_tokens: 128 # A longer sentence is cut into several.
min_tokens: 8 # A shorter sentence is joined to its neighbour.
pooling: attention # attention learns which sentences matter. The paper has mean, and there are also max and vote.
