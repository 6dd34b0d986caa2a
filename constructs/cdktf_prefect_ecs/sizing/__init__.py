"""Pure arithmetic: task fit, slots and addresses."""
