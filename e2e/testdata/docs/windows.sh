#: excuse it needs Windows @ wsl --install
