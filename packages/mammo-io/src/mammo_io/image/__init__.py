"""One mammogram: reading it, finding the breast, and placing it on a canvas."""
