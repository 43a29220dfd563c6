repo:
  namespace: drsolve
