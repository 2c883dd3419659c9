"""The ops of saved programs that `paddle` computes with a function of several engine ops."""
