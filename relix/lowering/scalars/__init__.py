"""Values and tests as portable expressions. Each is lowered for the types that its operands really have."""
