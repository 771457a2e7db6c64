"""Events as other tools archive them."""
