"""What the network and the runtimes agree on about attention masks."""

# Added to an attention score to hide an entry. Finite, so that a row with nothing to see gives no NaN.
MASKED = -1e9
