"""What every layer uses: result types, argument checks, progress, pickling and the host's state."""
