"""The core that plays a temporal network, and its driver."""
