"""Classify scikit-learn's handwritten digits, and look at the neighbours behind one answer."""

from sklearn.datasets import load_digits

import knncore

images, digits = load_digits(return_X_y=True)
train, test = slice(1300), slice(1300, None)

model = knncore.KNNClassifier(k=3).fit(images[train], digits[train])
accuracy = model.score(images[test], digits[test])
print(f"Accuracy on {len(digits[test])} unseen digits: {accuracy:.1%}")

distances, ids = knncore.search(images[train], images[-1], k=3)
print(f"The last image shows {digits[-1]}. Its nearest training images:")
for distance, row in zip(distances, ids, strict=True):
    print(f"  row {row} shows {digits[row]}, at distance {distance:.2f}")

knncore.show_config()
