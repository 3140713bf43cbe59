"""Networks, tokenizers and model folders. Only the modules that need Keras import it."""
