# A baseline: a Gaussian process with a Matern kernel. In regression each input has its own length.
regressor:
  _target_: evidence_fw.workflow.baseline.GaussianProcess
  nu: 2.5
classifier:
  _target_: sklearn.gaussian_process.GaussianProcessClassifier
  kernel:
    _target_: sklearn.gaussian_process.kernels.Product
    k1:
      _target_: sklearn.gaussian_process.kernels.ConstantKernel
    k2:
      _target_: sklearn.gaussian_process.kernels.Matern
      nu: 2.5
