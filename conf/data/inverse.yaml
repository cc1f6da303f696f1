# An inverse problem with up to three answers, for model=mdn.
example: inverse
