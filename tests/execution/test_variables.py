"""State behind `Interpreter` and `compile_model`, side by side with LiteRT."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from support.recurrent_cases import Weights, rnn
from support.tflite_builder import Graph, build, given, op
from support.tflite_control import assign, handle, read, starting_as
from support.tflite_runners import PLAIN, assert_same

from tflgpu import api
from tflgpu.runtime.execution.executable import Executable

X = np.float32([[0.5, -1, 2]])


def adding():
    once, sums = starting_as(sums=X * 10), handle("sums")
    write = assign(sums, y := op("ADD", read(sums, X.shape), given(X)))
    return Graph(y, effects=[once, write])


def setting():
    once, x = starting_as(sums=X * 10), given(X)
    once.options = ADDING.ops[0].options
    return Graph([], inputs=[x], effects=[once, assign(handle("sums"), x)])


ADDING = adding()
SHARED = build(ADDING, setting(), signatures=["add", "set"])
RECURRENT = build(rnn(Weights(np.random.default_rng(0)), given(X)), signatures=["step"])


def side_by_side(script, model):
    interpreters = (
        module.Interpreter(model_content=model, experimental_op_resolver_type=PLAIN)
        for module in (api, litert)
    )
    found, expected = (list(script(interpreter)) for interpreter in interpreters)
    assert_same(found, expected)
    return found


def test_signatures_share_a_variable_which_outlasts_reset_all_variables():
    def script(interpreter):
        add, set_ = map(interpreter.get_signature_runner, ("add", "set"))
        yield add(x0=X)["y0"]
        interpreter.reset_all_variables()
        yield add(x0=X)["y0"]
        set_(x0=-3 * X)
        yield add(x0=X)["y0"]

    assert_same(side_by_side(script, SHARED), [11 * X, 12 * X, -2 * X])


def test_reset_all_variables_resets_variable_tensors():
    def script(interpreter):
        step = interpreter.get_signature_runner()
        yield from (step(x0=X)["y0"] for _ in range(2))
        interpreter.reset_all_variables()
        yield step(x0=X)["y0"]

    first, second, again = side_by_side(script, RECURRENT)
    assert np.array_equal(first, again) and not np.allclose(first, second)


def test_a_resize_resets_variable_tensors_and_allocating_again_does_not():
    def script(interpreter):
        (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
        for steps in (1, 1, 2, 1):
            interpreter.resize_tensor_input(x["index"], (1, steps, 3))
            interpreter.allocate_tensors()
            interpreter.set_tensor(x["index"], np.tile(X, (1, steps, 1)))
            interpreter.invoke()
            yield interpreter.get_tensor(y["index"])

    side_by_side(script, build(rnn(Weights(np.random.default_rng(0)), given(X[None]))))


def test_variable_tensors_can_be_read_if_all_tensors_are_preserved():
    interpreter = api.Interpreter(model_content=RECURRENT, experimental_preserve_all_tensors=True)
    y = interpreter.get_signature_runner()(x0=X)["y0"]
    assert_same([interpreter.get_tensor(interpreter._get_ops_details()[0]["inputs"][4])], [y])


def test_threads_take_turns_and_a_pickled_copy_goes_its_own_way():
    model = api.compile_model(SHARED)
    with ThreadPoolExecutor(4) as pool:
        sums = sorted(y[0, 0] / X[0, 0] for (y,) in pool.map(model, [X] * 40))
    assert sums == list(range(11, 51))
    copy = pickle.loads(pickle.dumps(model))
    model.reset()
    assert_same([*model(X), *copy(X)], [11 * X, 51 * X])


def test_tuning_leaves_the_state_alone():
    assert_same(api.compile_model(SHARED, tune=0.01)(X), [11 * X])


def interrupt(call):
    """Ctrl-C comes when the kernels have changed the state."""
    run = Executable._run

    def run_and_stop(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Executable, "_run", run_and_stop)
        call()


def test_after_an_interrupted_call_a_model_and_its_copies_refuse_until_they_are_reset():
    model = api.compile_model(SHARED, signature="add")
    with pytest.raises(api.InputError):
        model(X[0])
    assert_same(model(X), [11 * X])
    interrupt(lambda: model(X))
    for each in (pickle.loads(pickle.dumps(model)), model):
        for _ in range(2):
            with pytest.raises(api.StateError, match="did not finish"):
                each(X)
        each.reset()
        assert_same(each(X), [11 * X])


def test_an_interrupted_signature_stops_those_that_share_its_state():
    interpreter = api.Interpreter(model_content=SHARED)
    add, set_ = map(interpreter.get_signature_runner, ("add", "set"))
    interrupt(lambda: set_(x0=X))
    with pytest.raises(api.StateError):
        add(x0=X)
    interpreter.reset_all_variables()
    assert_same([add(x0=X)["y0"]], [11 * X])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_refuses_to_pickle_state():
    model, context = api.compile_model(SHARED), multiprocessing.get_context("fork")

    def child():
        with pytest.raises(api.DeviceError, match="a forked process can't reach"):
            pickle.dumps(model)

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
