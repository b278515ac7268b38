"""The doubts about a ladder's next version. Each file has one kind, and `doubts.pass_gate` judges them."""
