"""The `bedrock` and `sagemaker` runners, and the AWS login that signs their requests."""
