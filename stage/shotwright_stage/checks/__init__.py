"""What would spoil a shot, found before any GPU time is spent."""
