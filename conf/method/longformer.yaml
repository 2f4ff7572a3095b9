name: longformer
_target_: longdoc.methods.longformer.Longformer
max_tokens: 4096
window: null # its whole width; null is a native Longformer's own, else 512
