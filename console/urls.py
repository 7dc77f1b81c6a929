from django.urls import include, path

from console.access import views as access
from console.api import docs as api_docs
from console.api import routes
from console.live.views import socket_only
from console.pages import account, actions, audit, automation, bulk, errors, fleet, help, inspect, people, workflows
from console.pages.attention import causes, crons, failures, triage
from console.pages.workflow import compare, detail, events, logs

_RUN = "workflows/<str:namespace>/<str:name>/<str:uid>/"
_CRON = "crons/<str:namespace>/<str:name>/<str:cron_uid>/"

urlpatterns = [
    path("", triage.page, name="triage"),
    path("causes/<slug:key>/", causes.page, name="cause"),
    path("failures/", failures.page, name="failures"),
    path("failures/<slug:key>/", failures.group_page, name="failure-group"),
    path("failures/<slug:key>/log/", failures.log, name="failure-log"),
    path("crons/", crons.page, name="crons"),
    path("crons/<str:namespace>/<str:name>/", crons.by_name, name="cron-by-name"),
    path(_CRON, crons.cron_page, name="cron"),
    path(_CRON + "actions/<slug:action>/", crons.dialog, name="cron-action"),
    path(_CRON + "cancel-backfill/", crons.cancel, name="cancel-backfill"),
    path("workflows/", workflows.page, name="workflows"),
    path("workflows/<str:namespace>/<str:name>/", detail.by_name, name="workflow-by-name"),
    path(_RUN, detail.page, name="workflow"),
    path(_RUN + "compare/", compare.page, name="workflow-compare"),
    path(_RUN + "graph/", detail.graph, name="workflow-graph"),
    path(_RUN + "manifest.yaml", detail.manifest, name="workflow-manifest"),
    path(_RUN + "dump.json", detail.dump, name="workflow-dump"),
    path(_RUN + "actions/<slug:action>/", actions.dialog, name="workflow-action"),
    path(_RUN, include([*logs.urls, *events.urls])),
    path("bulk/", include(bulk.urls)),
    path("fleet/", include(fleet.urls)),
    *automation.urls,
    path("audit/", include(audit.urls)),
    path("account/", include(account.urls)),
    path("people/", include(people.urls)),
    path("inspect/", inspect.page, name="paste"),
    path("help/", help.index, name="kinds"),
    path("help/<slug:kind>/", help.page, name="kind"),
    *access.urls,
    path("live/", socket_only, name="live"),
    path("static/<path:name>", errors.no_such_asset, name="asset"),  # those that exist never get this far
    path("api/v1/docs", api_docs.page, name="api-docs"),
    path("api/v1/", routes.api.urls),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
