"""The Llama 3 transformer: its dimensions, its layers and the kernels that it runs on."""
