"""`Relation`: the methods that compose, inspect and run one."""
