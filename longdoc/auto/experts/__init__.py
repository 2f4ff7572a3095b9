"""How each expert learns. An expert is a function from a `Problem` and a view's features to a `Learnt`."""
