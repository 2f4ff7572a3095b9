# Weigh each parameter by its mean squared gradient in each sub-model.
name: fisher
floor: 1.0e-6 # Smaller weights are raised to this. In MiniLM's layers, about a quarter of them are smaller.
examples: 256 # The gradients of each sub-model are measured on this many examples.
