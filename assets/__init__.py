"""The stages of the graph. Each asset only calls the library and describes the result."""
