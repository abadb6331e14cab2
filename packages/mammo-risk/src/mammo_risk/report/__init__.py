"""An assessment as a page, with its tables and figures."""
