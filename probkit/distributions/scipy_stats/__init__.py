"""The bridge to ``scipy.stats``.

``adapter`` turns its objects into families, ``foreign`` wraps those that have none, and ``twins``
stand in for it inside traced code.
"""
