"""`llamacpp:FILE_OR_REPO`: a GGUF model in this process."""

from metal.backend import BatchBackend


class LlamaCppBackend(BatchBackend):
    """A GGUF file, run by llama.cpp."""

    name = "llamacpp"
