"""`method=auto`: cheap experts first, then slower ones while time is left and they help, blended by held-out scores."""
