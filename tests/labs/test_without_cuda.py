def test_a_cuda_lab_says_what_it_needs(student):
    assert "the CUDA Toolkit, cuDNN and NCCL" in student.run("reduction", status=2).stderr
