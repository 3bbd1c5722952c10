"""The stages of `fit`. Start reading at `pipeline.py`."""
