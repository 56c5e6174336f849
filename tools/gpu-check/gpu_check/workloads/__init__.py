"""Programs that use a framework. Each prints what it did, as claims.py describes."""
