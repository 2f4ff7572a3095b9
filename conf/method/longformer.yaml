name: longformer
_target_: longdoc.methods.longformer.Longformer
max_tokens: 4096 # The most tokens that are read of a document.
window: null # The whole width of the attention window. null means a native Longformer's own, or else 512.
