"""What a distance is: the catalogue, the parameters, and each measure's kernel and bounds."""
