"""The cfg format: the lossless document, typed options, blocks, edits and the builder."""
