"""Classification and regression by neighbours."""
