# 64 bytes with no pointer, so that it can be loaned.
uint64 label
uint64 kind
uint8[40] body
uint64 label_again
