"""What holds back the losses that an allocation asks for."""
