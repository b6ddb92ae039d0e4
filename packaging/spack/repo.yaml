repo:
  namespace: stint
