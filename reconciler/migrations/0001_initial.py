import django.db.models.deletion
import reconciler.models.base
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Cluster',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=300, unique=True)),
                ('name', models.CharField(max_length=253)),
                ('server', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Pause',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('actor', models.CharField(max_length=253)),
                ('reason', models.TextField()),
                ('began_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
                ('ended_by', models.CharField(blank=True, max_length=253)),
            ],
        ),
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Workflow',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uid', models.CharField(max_length=128)),
                ('namespace', models.CharField(max_length=253)),
                ('name', models.CharField(max_length=253)),
                ('resource_version', models.CharField(max_length=64)),
                ('phase', models.CharField(max_length=32)),
                ('message', models.TextField(blank=True)),
                ('steps_done', models.IntegerField(default=0)),
                ('steps_total', models.IntegerField(default=0)),
                ('template', models.CharField(blank=True, max_length=253)),
                ('cron', models.CharField(blank=True, max_length=253)),
                ('created_at', models.DateTimeField()),
                ('started_at', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('seconds', models.BigIntegerField(default=-1)),
                ('is_deleting', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('stuck_kind', models.CharField(blank=True, max_length=64)),
                ('archived_kind', models.CharField(blank=True, max_length=64)),
                ('warnings', models.JSONField(encoder=reconciler.models.base.WithoutNul, null=True)),
                ('why', models.JSONField(encoder=reconciler.models.base.WithoutNul, null=True)),
                ('stored_at', models.DateTimeField()),
                ('gone_at', models.DateTimeField(null=True)),
                ('left_unseen', models.BooleanField(default=False)),
                ('is_imported', models.BooleanField(default=False)),
                ('import_mark', models.BigIntegerField(null=True)),
                ('amended_at', models.DateTimeField(null=True)),
                ('erased_at', models.DateTimeField(null=True)),
                ('erased_by', models.CharField(blank=True, max_length=253)),
                ('revision', models.BigIntegerField(db_index=True)),
                ('cluster', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Action',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=253)),
                ('name', models.CharField(max_length=64)),
                ('kind', models.CharField(blank=True, max_length=64)),
                ('actor', models.CharField(max_length=253)),
                ('door', models.CharField(max_length=16)),
                ('kubernetes_user', models.CharField(max_length=253)),
                ('reason', models.TextField(blank=True)),
                ('preview', models.JSONField(encoder=reconciler.models.base.WithoutNul)),
                ('goal', models.JSONField(encoder=reconciler.models.base.WithoutNul, null=True)),
                ('case_before', models.BinaryField(null=True)),
                ('writes', models.JSONField(default=list, encoder=reconciler.models.base.WithoutNul)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('writing', 'Writing'), ('verifying', 'Verifying'), ('ended', 'Ended')], default='queued', max_length=16)),
                ('outcome', models.CharField(blank=True, choices=[('verified', 'Worked'), ('unverified', 'Not seen to work'), ('failed', 'Failed'), ('skipped', 'Skipped')], max_length=16)),
                ('detail', models.TextField(blank=True)),
                ('created_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
                ('claimed_until', models.DateTimeField()),
                ('follows', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='follow_ups', to='reconciler.action')),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Breaker',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=64)),
                ('reason', models.TextField()),
                ('opened_at', models.DateTimeField()),
                ('cooling_since', models.DateTimeField()),
                ('closed_at', models.DateTimeField(null=True)),
                ('closed_by', models.CharField(blank=True, max_length=253)),
                ('trial', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='reconciler.action')),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Batch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64)),
                ('selection', models.TextField()),
                ('size', models.IntegerField()),
                ('has_cost', models.BooleanField()),
                ('actor', models.CharField(max_length=253)),
                ('door', models.CharField(max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('cancelled_by', models.CharField(blank=True, max_length=253)),
                ('state', models.CharField(choices=[('previewed', 'Previewed'), ('running', 'Running'), ('finished', 'Finished'), ('cancelled', 'Cancelled'), ('interrupted', 'Interrupted')], db_index=True, default='previewed', max_length=16)),
                ('created_at', models.DateTimeField()),
                ('confirmed_at', models.DateTimeField(null=True)),
                ('ended_at', models.DateTimeField(null=True)),
                ('claimed_until', models.DateTimeField(null=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Alert',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('receiver', models.CharField(max_length=64)),
                ('key', models.CharField(max_length=64)),
                ('event', models.CharField(max_length=16)),
                ('about', models.CharField(max_length=16)),
                ('namespace', models.CharField(blank=True, max_length=253)),
                ('message', models.JSONField(encoder=reconciler.models.base.WithoutNul)),
                ('created_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
                ('attempts', models.IntegerField(default=0)),
                ('tried_at', models.DateTimeField(null=True)),
                ('next_try_at', models.DateTimeField()),
                ('error', models.TextField(blank=True)),
                ('sent_at', models.DateTimeField(null=True)),
                ('breaker', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='alerts', to='reconciler.breaker')),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Coverage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(blank=True, max_length=253)),
                ('holder', models.CharField(blank=True, max_length=64)),
                ('held_until', models.DateTimeField(null=True)),
                ('fresh_at', models.DateTimeField(null=True)),
                ('supervised_at', models.DateTimeField(null=True)),
                ('applied_at', models.DateTimeField(null=True)),
                ('repairs_until', models.DateTimeField(null=True)),
                ('problem', models.TextField(blank=True)),
                ('gaps', models.JSONField(default=dict, encoder=reconciler.models.base.WithoutNul)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='reconciler.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Incident',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=253)),
                ('kind', models.CharField(max_length=64)),
                ('since', models.DateTimeField()),
                ('finding', models.JSONField(encoder=reconciler.models.base.WithoutNul)),
                ('is_exempt', models.BooleanField(default=False)),
                ('opened_at', models.DateTimeField()),
                ('closed_at', models.DateTimeField(null=True)),
                ('was_repaired', models.BooleanField(default=False)),
                ('acknowledged_by', models.CharField(blank=True, max_length=253)),
                ('muted_until', models.DateTimeField(null=True)),
                ('standing', models.CharField(blank=True, max_length=16)),
                ('verdict', models.TextField(blank=True)),
                ('verdict_until', models.DateTimeField(null=True)),
                ('due_since', models.DateTimeField(null=True)),
                ('refused_at', models.DateTimeField(null=True)),
                ('refusal', models.TextField(blank=True)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to='reconciler.cluster')),
                ('repaired_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='repaired', to='reconciler.action')),
            ],
        ),
        migrations.CreateModel(
            name='LabelSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=32)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('digest',), name='one_row_per_label_set')],
            },
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=317)),
                ('value', models.CharField(blank=True, max_length=63)),
                ('label_set', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='reconciler.labelset')),
            ],
        ),
        migrations.CreateModel(
            name='Mention',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('receiver', models.CharField(max_length=64)),
                ('created_at', models.DateTimeField(db_index=True)),
                ('alert', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='mentions', to='reconciler.alert')),
                ('incident', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='mentions', to='reconciler.incident')),
            ],
        ),
        migrations.CreateModel(
            name='Remark',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('actor', models.CharField(max_length=253)),
                ('what', models.CharField(choices=[('acknowledge', 'is on it'), ('release', 'handed it back'), ('note', 'noted'), ('mute', 'muted it'), ('unmute', 'unmuted it')], max_length=16)),
                ('text', models.TextField(blank=True)),
                ('until', models.DateTimeField(null=True)),
                ('created_at', models.DateTimeField()),
                ('incident', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='remarks', to='reconciler.incident')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='WorkflowBody',
            fields=[
                ('workflow', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='body', serialize=False, to='reconciler.workflow')),
                ('manifest', models.BinaryField()),
                ('pods', models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name='workflow',
            name='label_set',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='workflows', to='reconciler.labelset'),
        ),
        migrations.CreateModel(
            name='LogTail',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pod_uid', models.CharField(max_length=128)),
                ('container', models.CharField(max_length=253)),
                ('text', models.BinaryField()),
                ('kept_at', models.DateTimeField()),
                ('workflow', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='log_tails', to='reconciler.workflow')),
            ],
        ),
        migrations.AddField(
            model_name='incident',
            name='workflow',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='incidents', to='reconciler.workflow'),
        ),
        migrations.CreateModel(
            name='BatchItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('namespace', models.CharField(max_length=253)),
                ('agreed', models.JSONField(encoder=reconciler.models.base.WithoutNul, null=True)),
                ('kind', models.CharField(blank=True, max_length=64)),
                ('state', models.CharField(choices=[('left-out', 'Left Out'), ('waiting', 'Waiting'), ('started', 'Started'), ('not-run', 'Not Run')], max_length=16)),
                ('note', models.TextField(blank=True)),
                ('action', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='batch_item', to='reconciler.action')),
                ('batch', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='reconciler.batch')),
                ('workflow', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='reconciler.workflow')),
            ],
        ),
        migrations.AddField(
            model_name='alert',
            name='workflow',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='reconciler.workflow'),
        ),
        migrations.AddField(
            model_name='action',
            name='workflow',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='actions', to='reconciler.workflow'),
        ),
        migrations.AddConstraint(
            model_name='breaker',
            constraint=models.UniqueConstraint(condition=models.Q(('closed_at', None)), fields=('cluster', 'kind'), name='one_open_breaker'),
        ),
        migrations.AddConstraint(
            model_name='coverage',
            constraint=models.UniqueConstraint(fields=('cluster', 'namespace'), name='one_coverage'),
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(fields=['key', 'value', 'label_set'], name='label_lookup'),
        ),
        migrations.AddConstraint(
            model_name='mention',
            constraint=models.UniqueConstraint(fields=('incident', 'receiver'), name='one_mention'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['created_at', 'id'], name='workflow_created'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['name', 'id'], name='workflow_name'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['namespace', 'created_at', 'id'], name='workflow_namespace'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['phase', 'created_at', 'id'], name='workflow_phase'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['template', 'created_at', 'id'], name='workflow_template'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['cron', 'created_at', 'id'], name='workflow_cron'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['label_set', 'created_at', 'id'], name='workflow_labels'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(fields=['seconds', 'id'], name='workflow_seconds'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(condition=models.Q(('gone_at', None)), fields=['cluster', 'namespace'], name='workflow_live'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(condition=models.Q(('stuck_kind', ''), _negated=True), fields=['stuck_kind'], name='workflow_stuck'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(condition=models.Q(('archived_kind', ''), _negated=True), fields=['archived_kind'], name='workflow_flawed'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(condition=models.Q(('gone_at', None), ('warnings__isnull', False)), fields=['created_at'], name='workflow_warned'),
        ),
        migrations.AddIndex(
            model_name='workflow',
            index=models.Index(condition=models.Q(('gone_at', None)), fields=['created_at', 'id'], name='workflow_live_created'),
        ),
        migrations.AddConstraint(
            model_name='workflow',
            constraint=models.UniqueConstraint(fields=('uid', 'cluster'), name='one_record_per_run'),
        ),
        migrations.AddConstraint(
            model_name='logtail',
            constraint=models.UniqueConstraint(fields=('workflow', 'pod_uid', 'container'), name='one_log_tail'),
        ),
        migrations.AddIndex(
            model_name='incident',
            index=models.Index(fields=['since'], name='incident_since'),
        ),
        migrations.AddIndex(
            model_name='incident',
            index=models.Index(fields=['opened_at'], name='incident_opened'),
        ),
        migrations.AddConstraint(
            model_name='incident',
            constraint=models.UniqueConstraint(condition=models.Q(('closed_at', None)), fields=('workflow', 'kind'), name='one_open_incident'),
        ),
        migrations.AddIndex(
            model_name='alert',
            index=models.Index(condition=models.Q(('sent_at', None)), fields=['receiver'], name='alert_waiting'),
        ),
        migrations.AddConstraint(
            model_name='alert',
            constraint=models.UniqueConstraint(fields=('key', 'receiver', 'event'), name='one_alert'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(condition=models.Q(('ended_at', None)), fields=['claimed_until'], name='action_under_way'),
        ),
        migrations.AddIndex(
            model_name='action',
            index=models.Index(fields=['created_at'], name='action_created'),
        ),
        migrations.AddConstraint(
            model_name='action',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', ['queued', 'writing'])), fields=('workflow',), name='one_writer_per_workflow'),
        ),
    ]
