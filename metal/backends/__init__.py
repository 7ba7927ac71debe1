"""Private: the built-in back ends. Each imports its SDK only when it is about to be called."""
