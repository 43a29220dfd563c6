repo:
  namespace: drsolve
  api: v2.0
