"""Techniques: take a plan and give one that moves less data between sources. Each is chosen by cost.

None changes the answer.
"""
