# 4 MiB with no pointer, so that it can be loaned.
uint64 label
uint64 kind
uint8[4194280] body
uint64 label_again
