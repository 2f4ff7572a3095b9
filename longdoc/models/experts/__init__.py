"""The experts of `method=auto` as they predict. longdoc/auto trains them."""
