name: truncation
_target_: longdoc.methods.truncation.Truncation
max_tokens: null # The most tokens that are read of a document. null means all that the encoder takes.
keep: head # Which to read: head, tail, or head_tail, which takes a quarter from the head and the rest from the tail.
