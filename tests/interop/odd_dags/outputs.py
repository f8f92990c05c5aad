"""An Airflow DAG with map(), zip() and concat(). The test puts it in a zip file, with the package `packed`."""

from common.compat import DAG, BashOperator, task, task_group
from packed import echo

with DAG("outputs", schedule=None):

    @task
    def source(value):
        return value

    letters, numbers = source.override(task_id="letters")(("a",)), source.override(task_id="numbers")([1, 2])
    show = task(echo)
    show.override(task_id="whole")(letters.zip(numbers, fillvalue="-"), letters.concat(numbers))
    show.override(task_id="zipped").partial(second=[0]).expand(first=numbers.zip(letters.map(str.upper)))
    BashOperator.partial(task_id="script").expand_kwargs(letters.map(lambda each: {"bash_command": f"echo {each}"}))

    @task_group
    def group(pair):
        show.override(task_id="inner")(pair, [])

    group.expand(pair=letters.zip(numbers))
