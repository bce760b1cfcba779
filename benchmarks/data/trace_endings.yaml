# How each run of the traces ends, by source and run id. Model-labelled from the last messages,
# before any triage rule was written. A run that is not listed is still open: it announces more
# work, or a user or the system spoke last.
#
# finished: it says plainly that the task is over, and leaves no step.
# errored:  it says that it has stopped for good. No run does.
# unclear:  the work may be over, but it is about to hand it in, or never says so.
finished:
  mini-swe-agent: [
    django__django-10097, django__django-11299, django__django-12039, django__django-13315,
    django__django-15695, django__django-9296, psf__requests-1142, sphinx-doc__sphinx-8638,
    sphinx-doc__sphinx-9258, sympy__sympy-13615, sympy__sympy-14248, sympy__sympy-18211
  ]
  whowhen-generated: [
    Algorithm-Generated/2, Algorithm-Generated/4, Algorithm-Generated/5, Algorithm-Generated/6,
    Algorithm-Generated/12, Algorithm-Generated/18, Algorithm-Generated/24, Algorithm-Generated/30,
    Algorithm-Generated/36, Algorithm-Generated/37, Algorithm-Generated/39, Algorithm-Generated/42,
    Algorithm-Generated/45, Algorithm-Generated/63, Algorithm-Generated/66, Algorithm-Generated/67,
    Algorithm-Generated/71, Algorithm-Generated/73, Algorithm-Generated/74, Algorithm-Generated/75,
    Algorithm-Generated/79, Algorithm-Generated/81, Algorithm-Generated/82, Algorithm-Generated/87,
    Algorithm-Generated/93, Algorithm-Generated/95, Algorithm-Generated/98, Algorithm-Generated/102,
    Algorithm-Generated/106, Algorithm-Generated/107, Algorithm-Generated/111,
    Algorithm-Generated/114, Algorithm-Generated/117, Algorithm-Generated/120
  ]
errored: {}
unclear:
  autocoderover: [
    django__django-11099, django__django-11133, django__django-13448, django__django-13551,
    django__django-13660, django__django-13710, matplotlib__matplotlib-22835,
    matplotlib__matplotlib-23913, mwaskom__seaborn-3010, pydata__xarray-5131,
    pytest-dev__pytest-5221, scikit-learn__scikit-learn-13241, scikit-learn__scikit-learn-13497,
    scikit-learn__scikit-learn-25638, sympy__sympy-11870, sympy__sympy-16792, sympy__sympy-20442,
    sympy__sympy-22714, sympy__sympy-24102
  ]
  mini-swe-agent: [
    astropy__astropy-12907, astropy__astropy-13236, astropy__astropy-13398, astropy__astropy-13579,
    astropy__astropy-14309, astropy__astropy-14539, astropy__astropy-14598, astropy__astropy-7606,
    astropy__astropy-7671, django__django-10554, django__django-10880, django__django-10999,
    django__django-11087, django__django-11099, django__django-11119, django__django-11133,
    django__django-11141, django__django-11149, django__django-11179, django__django-11206,
    django__django-11265, django__django-11276, django__django-11333, django__django-11451,
    django__django-11532, django__django-11555, django__django-11728, django__django-11740,
    django__django-11790, django__django-11815, django__django-11820, django__django-11848,
    django__django-11880, django__django-11885, django__django-11964, django__django-11999,
    django__django-12125, django__django-12143, django__django-12193, django__django-12273,
    django__django-12304, django__django-12308, django__django-12325, django__django-12419,
    django__django-12663, django__django-12713, django__django-12754, django__django-12858,
    django__django-13012, django__django-13028, django__django-13089, django__django-13109,
    django__django-13112, django__django-13195, django__django-13344, django__django-13401,
    django__django-13410, django__django-13512, django__django-13513, django__django-13551,
    django__django-13568, django__django-13590, django__django-13670, django__django-13786,
    django__django-13794, django__django-13807, django__django-13810, django__django-13820,
    django__django-13925, django__django-14011, django__django-14053, django__django-14170,
    django__django-14311, django__django-14349, django__django-14376, django__django-14434,
    django__django-14534, django__django-14539, django__django-14672, django__django-14855,
    django__django-15022, django__django-15037, django__django-15098, django__django-15104,
    django__django-15127, django__django-15128, django__django-15252, django__django-15268,
    django__django-15277, django__django-15280, django__django-15368, django__django-15382,
    django__django-15525, django__django-15554, django__django-15561, django__django-15629,
    django__django-15731, django__django-15851, django__django-15863, django__django-15916,
    django__django-15930, django__django-15987, django__django-16100, django__django-16145,
    django__django-16255, django__django-16256, django__django-16315, django__django-16333,
    django__django-16454, django__django-16493, django__django-16527, django__django-16560,
    django__django-16612, django__django-16642, django__django-16819, django__django-16899,
    django__django-16938, django__django-16950, django__django-17029, django__django-17087,
    matplotlib__matplotlib-13989, matplotlib__matplotlib-20676, matplotlib__matplotlib-20859,
    matplotlib__matplotlib-23299, matplotlib__matplotlib-23314, matplotlib__matplotlib-23412,
    matplotlib__matplotlib-24026, matplotlib__matplotlib-24570, matplotlib__matplotlib-24870,
    matplotlib__matplotlib-24970, matplotlib__matplotlib-25287, matplotlib__matplotlib-25311,
    matplotlib__matplotlib-25775, matplotlib__matplotlib-26342, psf__requests-2931,
    psf__requests-6028, pydata__xarray-3095, pydata__xarray-4075, pydata__xarray-4966,
    pydata__xarray-6461, pydata__xarray-6744, pydata__xarray-6938, pydata__xarray-7229,
    pydata__xarray-7233, pydata__xarray-7393, pylint-dev__pylint-4551, pylint-dev__pylint-4604,
    pylint-dev__pylint-4661, pylint-dev__pylint-4970, pylint-dev__pylint-8898,
    pytest-dev__pytest-5787, pytest-dev__pytest-5809, pytest-dev__pytest-6197,
    pytest-dev__pytest-6202, pytest-dev__pytest-7236, pytest-dev__pytest-7324,
    pytest-dev__pytest-7490, pytest-dev__pytest-7982, pytest-dev__pytest-8399,
    scikit-learn__scikit-learn-10908, scikit-learn__scikit-learn-11310,
    scikit-learn__scikit-learn-11578, scikit-learn__scikit-learn-12682,
    scikit-learn__scikit-learn-13328, scikit-learn__scikit-learn-13496,
    scikit-learn__scikit-learn-13779, scikit-learn__scikit-learn-14053,
    scikit-learn__scikit-learn-14496, scikit-learn__scikit-learn-14710,
    scikit-learn__scikit-learn-14894, scikit-learn__scikit-learn-15100,
    scikit-learn__scikit-learn-25747, scikit-learn__scikit-learn-25931,
    scikit-learn__scikit-learn-25973, sphinx-doc__sphinx-10435, sphinx-doc__sphinx-10673,
    sphinx-doc__sphinx-7454, sphinx-doc__sphinx-7462, sphinx-doc__sphinx-7590,
    sphinx-doc__sphinx-7748, sphinx-doc__sphinx-7757, sphinx-doc__sphinx-7889,
    sphinx-doc__sphinx-7910, sphinx-doc__sphinx-8056, sphinx-doc__sphinx-8120,
    sphinx-doc__sphinx-8265, sphinx-doc__sphinx-8459, sphinx-doc__sphinx-8475,
    sphinx-doc__sphinx-8548, sphinx-doc__sphinx-8621, sphinx-doc__sphinx-9230,
    sphinx-doc__sphinx-9281, sphinx-doc__sphinx-9711, sympy__sympy-12419, sympy__sympy-12481,
    sympy__sympy-12489, sympy__sympy-13091, sympy__sympy-13480, sympy__sympy-13551,
    sympy__sympy-13647, sympy__sympy-13852, sympy__sympy-13878, sympy__sympy-13974,
    sympy__sympy-15017, sympy__sympy-15599, sympy__sympy-15809, sympy__sympy-15976,
    sympy__sympy-16450, sympy__sympy-16766, sympy__sympy-16792, sympy__sympy-16886,
    sympy__sympy-17318, sympy__sympy-17630, sympy__sympy-18189, sympy__sympy-18763,
    sympy__sympy-19040, sympy__sympy-19346, sympy__sympy-19637, sympy__sympy-19783,
    sympy__sympy-19954, sympy__sympy-20154, sympy__sympy-20428, sympy__sympy-20801,
    sympy__sympy-20916, sympy__sympy-21379, sympy__sympy-21930, sympy__sympy-22080,
    sympy__sympy-22456, sympy__sympy-22714, sympy__sympy-24213, sympy__sympy-24443,
    sympy__sympy-24562, sympy__sympy-24661
  ]
  whowhen-generated: [
    Algorithm-Generated/1, Algorithm-Generated/3, Algorithm-Generated/10, Algorithm-Generated/41,
    Algorithm-Generated/48, Algorithm-Generated/85, Algorithm-Generated/116, Algorithm-Generated/125
  ]
