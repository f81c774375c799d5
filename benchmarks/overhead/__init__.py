"""What a runtime itself costs a step, beside its peers. The model is fake, and takes no time."""
