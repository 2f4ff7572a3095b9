"""`method=auto`: cheap experts first, then dearer ones while time is left and they help, blended by held-out scores."""
