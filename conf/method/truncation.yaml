name: truncation
_target_: longdoc.methods.truncation.Truncation
max_tokens: null # the longest encoder input; null is all that the encoder takes
keep: head # or tail, or head_tail (a quarter from the head, the rest from the tail)
