# Weigh each parameter by its mean squared gradient in each sub-model.
name: fisher
floor: 1.0e-6 # smaller Fisher values are raised to this: about a quarter of those in the layers of MiniLM
examples: 256 # for each sub-model
