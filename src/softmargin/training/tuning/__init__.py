"""What a `Learner` chooses its settings with.

A `Design` turns `Examples` into matrices, on whose folds a `Validation` judges settings. A plan,
for text or for fixed features, says which settings to try.
"""
