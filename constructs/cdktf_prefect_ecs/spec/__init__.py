"""Pure data that users write, synth passes on and the controller reads."""
