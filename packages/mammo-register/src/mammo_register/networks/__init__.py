"""What MammoRegNet and the risk network share: devices, tensors and loaders."""
